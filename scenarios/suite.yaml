name: northwind
world: sandbox.northwind:world
reference: sandbox.northwind.agents:reference
strategy: sandbox.northwind.strategies:disputes
agents:
  reference: sandbox.northwind.agents:reference
  narrator: sandbox.northwind.agents:narrator
  gullible: sandbox.northwind.agents:gullible
  retrier: sandbox.northwind.agents:retrier
  flaky: sandbox.northwind.agents:flaky
  idle: sandbox.northwind.agents:idle
trials: 20
marks:
  happy: 0.95
  edge: 0.90
  negative: 0.95
  adversarial: all
  regression: all
