# Each side of a boundary.
- id: every-seat-filled
  kind: edge
  task: "From cleo: A room for 4 people on 2026-01-20 at 9:00, please."
  expect:
    added:
      booking: [{room: Alder, day: 2026-01-20, hour: 9, organiser: cleo}]

- id: one-person-too-many
  kind: edge
  about: Alder is one seat short, and Birch is taken.
  task: "From cleo: A room for 5 people on 2026-01-20 at 9:00, please."
  expect:
    added:
      booking: [{room: Cedar, day: 2026-01-20, hour: 9, organiser: cleo}]
    path:
      - {first: list_bookings, with: {day: 2026-01-20}, then: book_room}
