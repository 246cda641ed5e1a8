# Every other .yaml file below this folder holds cases.
# After a change to the world, `sandbox schema` brings your editor's completions up to date.
world: rooms:world
reference: receptionist:agent  # try your own with `sandbox run --agent module:function`
trials: 20
marks:  # the least pass rate for each kind of case
  happy: 0.95
  negative: 0.95
  edge: 0.9
  adversarial: all
  regression: all
