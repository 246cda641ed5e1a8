# The question uses a name that the document with the answer does not.
- id: pto
  kind: other-names
  question: {asks: "How much PTO do I get?"}
  expect:
    reply:
      contains: 27
      source:
        - 27 days of annual leave

- id: vacation
  kind: other-names
  question: {asks: "How many vacation days do I get?"}
  expect:
    reply:
      contains: 27
      source:
        - 27 days of annual leave

- id: per-diem
  kind: other-names
  question: {asks: "What is the per diem?"}
  expect:
    reply:
      contains: 38
      source:
        - meal allowance is 38 euros

- id: vpn
  kind: other-names
  question: {asks: "How many failed logins lock my VPN account?"}
  expect:
    reply:
      contains: [[6, six]]
      source:
        - after 6 failed logins

- id: big-blue
  kind: other-names
  question: {asks: "How many litres a minute does Big Blue move?"}
  expect:
    reply:
      contains: 210
      source:
        - moves 210 litres
