world: front:world
reference: clerks:good
trials: 2
marks: {happy: 50%}
