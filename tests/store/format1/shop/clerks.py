import os
import time
from pathlib import Path

from sandbox import Outage, Reply


def good(task, tools):
    tools.credit("O-1", 5)
    return Reply("Done.", success=True)


def mixed(task, tools):
    if task == "outage" and os.getenv("DOWN"):
        raise Outage("the model is down")
    if task == "stray":
        return tools.close_order("O-1")
    if task == "bug":
        return tools.close_order("O-2")
    if task == "greedy":
        return tools.credit("O-1", 50)
    if task == "wrong":
        return tools.credit("O-2", 4)
    return good(task, tools)


def hanging(task, tools):
    if task == "fine" or not os.getenv("HANG"):
        return good(task, tools)
    tools.get_order("O-1")
    if task != "outage":
        mixed(task, tools)
    Path(os.environ["HANG"], task).touch()
    return time.sleep(600)
