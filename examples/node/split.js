"use strict";

const { run } = require("./polybolt.js");

run({
  process(tuple, context) {
    for (const word of tuple.fields.value.toLowerCase().match(/\p{L}+/gu) ?? []) {
      if (word.length >= context.conf.min_length) context.emit([word, word.length]);
    }
  },
});
