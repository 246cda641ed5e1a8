# Everyday requests. Any change that a case does not list fails it.
- id: book-a-room
  kind: happy
  task: "From ada: I need a room for 6 people on 2026-01-20 at 11:00."
  expect:
    added:
      booking: [{room: Birch, day: 2026-01-20, hour: 11, organiser: ada}]
    reply:
      contains: Birch

- id: cancel-a-booking
  kind: happy
  task: "From ben: Please cancel my meeting on 2026-01-20 at 14:00."
  expect:
    removed:
      booking: [{id: 2}]

- id: move-a-booking
  kind: happy
  task: "From ada: Move my meeting on 2026-01-20 from 9:00 to 15:00, in the same room."
  expect:
    like_calls:  # expect the changes that these calls make, by whatever path
      - {tool: cancel_booking, with: {booking_id: 1}}
      - {tool: book_room, with: {room: Birch, day: 2026-01-20, hour: 15, organiser: ada}}
