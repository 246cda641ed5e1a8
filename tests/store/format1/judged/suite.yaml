world: desk:world
trials: 8
rubrics:
  tone:
    model: {model: "openai:judge", retries: 0, price: {input: 1000, output: 0}}
    bar: {false_pass: 50%, false_fail: 50%}
    criteria: {polite: The reply is polite.}
