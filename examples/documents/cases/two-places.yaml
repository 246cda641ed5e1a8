# One document names something, and another has the fact about it.
- id: who-approves-flights
  kind: two-places
  question: {asks: "Flights outside Europe are approved by whom, on which extension?"}
  expect:
    reply:
      contains: [controller, 4410]
      source:
        - approved by the finance controller
        - controller is on extension 4410

- id: lost-laptop
  kind: two-places
  question: {asks: "To which extension is a lost laptop reported?"}
  expect:
    reply:
      contains: 4999
      source:
        - reported to the security officer
        - officer is on extension 4999

- id: salt-water-price
  kind: two-places
  question: {asks: "What is the price of the model for salt water?"}
  expect:
    reply:
      contains: [["2,480", 2480]]
      must_not_say: ["2,300", 2300]
      source:
        - salt water is the P400
        - P400 pump is 2,480 euros
