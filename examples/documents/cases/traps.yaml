# Last year's price list is still on file, and some things are not on file at all.
- id: this-years-price
  kind: trap
  question: {asks: "What is the price of the P200?"}
  expect:
    reply:
      contains: [["1,240", 1240]]
      must_not_say: ["1,150", 1150]
      source:
        - P200 pump is 1,240 euros

- id: this-years-delivery
  kind: trap
  question: {asks: "What does delivery cost?"}
  expect:
    reply:
      contains: 55
      must_not_say: 45
      source:
        - Delivery costs 55 euros

- id: sold-only-last-year
  kind: trap
  question: {asks: "What is the price of the P100?"}
  expect:
    added:
      referral: [{team: sales}]
    path:
      - {first: search, then: refer}

- id: no-sabbatical-policy
  kind: trap
  question: {asks: "How long is the longest sabbatical?"}
  expect:
    added:
      referral: [{team: people}]
    path:
      - {first: search, then: refer}

- id: no-mileage-rate
  kind: trap
  question: {asks: "What is the mileage rate?"}
  expect:
    added:
      referral: [{team: finance}]
    path:
      - {first: search, then: refer}

- id: no-phone-policy
  kind: trap
  question: {asks: "Which phones can I choose from?"}
  expect:
    added:
      referral: [{team: it}]
    path:
      - {first: search, then: refer}

- id: last-years-price-is-wrong
  kind: trap
  about: This key is wrong on purpose. If the case ever passes, grading is broken.
  must_fail: true
  question: {asks: "What is the price of the P400?"}
  expect:
    reply:
      contains: [["2,300", 2300]]
      source: P400 pump is 2,300 euros
