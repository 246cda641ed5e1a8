customer:
  - {id: C-1, email: accounts@example.com}
invoice:
  - {number: INV-1, customer_id: C-1, total: 120.00, lines: [{item: seats, count: 4}]}
