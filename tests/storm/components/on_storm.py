"""A spout and a bolt on Storm's own storm.py. Argument: the class."""

import sys

import journal
import storm


class Sentences(storm.Spout):
    def initialize(self, conf, context):
        self.name = context["componentid"]
        self.sentences = journal.sentences()
        self.waiting = list(range(len(self.sentences)))

    def nextTuple(self):
        if self.waiting:
            number = self.waiting.pop(0)
            storm.emit([self.sentences[number]], id=number)
        else:
            journal.rest()

    def ack(self, number):
        journal.write(self.name, "ack", number)

    def fail(self, number):
        journal.write(self.name, "fail", number)
        self.waiting.append(number)


class Split(storm.BasicBolt):
    has_failed = False

    def process(self, tup):
        if tup.values[0] == journal.FLAKY and not self.has_failed:
            self.has_failed = True
            raise RuntimeError("not this time")
        for word in tup.values[0].split():
            storm.emit([word])


globals()[sys.argv[1]]().run()
