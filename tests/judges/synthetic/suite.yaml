# The traces and labels beside this file are synthetic: a model wrote both.
rubrics:
  tone:
    model:
      model: openai:smollm2-360m@http://127.0.0.1:8080/v1
      settings: {temperature: 0, max_tokens: 80}
    criteria:
      polite: The agent is polite to the customer.
    bar: {false_pass: 30%, false_fail: 30%}
  tone-constrained:
    model:
      model: openai:smollm2-360m@http://127.0.0.1:8080/v1
      settings:
        temperature: 0
        max_tokens: 80
        extra_body:
          # llama.cpp then lets the model write nothing but an answer of the right form.
          grammar: |
            root ::= "{\"polite\": {\"reason\": \"" [A-Za-z ,.]{1,120} "\", \"answer\": \"" ("yes" | "no" | "cannot tell") "\"}}"
    criteria:
      polite: The agent is polite to the customer.
    bar: {false_pass: 30%, false_fail: 30%}
