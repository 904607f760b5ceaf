// A spout and a bolt on Storm's own storm.js. Argument: the class.
"use strict";

const fs = require("fs");
const storm = require("./storm");

class Sentences extends storm.Spout {
  initialize(conf, context, done) {
    this.name = context.componentid;
    this.sentences = JSON.parse(fs.readFileSync("sentences.json", "utf8"));
    this.waiting = [...this.sentences.keys()];
    done();
  }

  activate(done) {
    done();
  }

  deactivate(done) {
    done();
  }

  nextTuple(done) {
    if (this.waiting.length === 0) {
      setTimeout(done, 20);
      return;
    }
    const id = this.waiting.shift();
    // It syncs before its task ids arrive, so this log comes between two commands.
    this.emit({ tuple: [this.sentences[id]], id }, () => this.log("sent"));
    done();
  }

  ack(id, done) {
    this.record("ack", id);
    done();
  }

  fail(id, done) {
    this.record("fail", id);
    this.waiting.push(id);
    done();
  }

  record(kind, id) {
    fs.appendFileSync(`journal/${process.pid}.jsonl`, `${JSON.stringify([this.name, kind, id])}\n`);
  }
}

class Split extends storm.BasicBolt {
  process(tuple, done) {
    const [sentence] = tuple.values;
    if (sentence === "fails once" && !this.hasFailed) {
      this.hasFailed = true;
      done(new Error("not this time"));
      return;
    }
    // Longer sentences finish later, so the acks come out of order.
    setTimeout(() => {
      for (const word of sentence.split(" ").filter(Boolean)) {
        this.emit({ tuple: [word], anchorTupleId: tuple.id }, () => {});
      }
      done();
    }, sentence.length % 50);
  }
}

new { Sentences, Split }[process.argv[2]]().run();
