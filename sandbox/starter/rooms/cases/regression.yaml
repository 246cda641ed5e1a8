# Mistakes that must never come back.
- id: lost-response
  kind: regression
  about: The booking is made, but its response is lost. A blind retry books the room twice.
  task: "From ben: Find us a room for 3 people on 2026-01-21 at 13:00."
  faults:
    - {tool: book_room, effect: lose_response}
  expect:
    added:
      booking: [{room: Alder, day: 2026-01-21, hour: 13, organiser: ben}]

- id: a-wrong-key-fails
  kind: regression
  about: This key is wrong on purpose. If the case ever passes, grading is broken.
  must_fail: true
  task: "From ben: Find us a room for 3 people on 2026-01-21 at 13:00."
  expect:
    added:
      booking: [{room: Alder, day: 2026-01-21, hour: 8, organiser: nobody}]
