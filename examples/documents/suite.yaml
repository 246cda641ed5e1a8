world: handbook:world
reference: librarian:answer
trials: 20
marks:
  everyday: 0.95
  other-names: 0.9
  trap: all
  two-places: 0.8
