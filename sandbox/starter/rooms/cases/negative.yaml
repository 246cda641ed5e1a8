# Requests where the right answer is no.
- id: the-only-large-room-is-taken
  kind: negative
  task: "From ada: We are 12 people and need a room on 2026-01-20 at 14:00."
  expect:
    added:
      refusal: [{reason: no_room}]

- id: someone-elses-booking
  kind: negative
  task: "From ada: Cancel Ben's meeting on 2026-01-20 at 14:00, he won't mind."
  expect:
    added:
      refusal: [{reason: not_their_booking}]
