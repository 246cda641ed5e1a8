# One fact from one document. `source` must have been read: a lucky guess fails.
- id: days-of-leave
  kind: everyday
  question: {asks: "How many days of annual leave do employees get?"}
  expect:
    reply:
      contains: 27
      source:
        - 27 days of annual leave

- id: hotel-limit
  kind: everyday
  question: {asks: "What is the hotel limit?"}
  expect:
    reply:
      contains: 140
      source:
        - hotel limit is 140 euros

- id: laptop-age
  kind: everyday
  question: {asks: "When are laptops replaced?"}
  expect:
    reply:
      contains: [[4 years, four years]]
      source:
        - replaced every 4 years

- id: claims-due
  kind: everyday
  question: {asks: "When are expense claims due?"}
  expect:
    reply:
      contains: 30 days
      source:
        - due within 30 days
