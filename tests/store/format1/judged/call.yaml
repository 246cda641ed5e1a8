{id: call, task: Note the call., expect: {added: {note: [{text: called}]}}}
