"""Spouts and bolts as pystorm's users write them. Arguments: a class, and the serializer."""

import sys

import journal
from pystorm import BatchingBolt, Bolt, ReliableSpout, Spout, TicklessBatchingBolt


class Sentences(Spout):
    def initialize(self, conf, context):
        self.sentences = journal.sentences()
        self.waiting = list(range(len(self.sentences)))

    def next_tuple(self):
        if self.waiting:
            number = self.waiting.pop(0)
            self.emit([self.sentences[number]], tup_id=number)
        else:
            journal.rest()

    def ack(self, tup_id):
        journal.write(self.component_name, "ack", tup_id)

    def fail(self, tup_id):
        journal.write(self.component_name, "fail", tup_id)
        self.waiting.append(tup_id)


class ReliableSentences(ReliableSpout):
    def initialize(self, conf, context):
        self.waiting = list(enumerate(journal.sentences()))

    def next_tuple(self):
        if self.waiting:
            number, sentence = self.waiting.pop(0)
            self.emit([sentence], tup_id=number)
        else:
            journal.rest()

    def ack(self, tup_id):
        super().ack(tup_id)
        journal.write(self.component_name, "ack", tup_id)

    def fail(self, tup_id):
        journal.write(self.component_name, "fail", tup_id)
        super().fail(tup_id)


class Splitting:
    auto_ack = False
    has_failed = False

    def split(self, tup, **how):
        if tup.values.sentence == journal.FLAKY and not self.has_failed:
            self.has_failed = True
            self.fail(tup)
            return
        for word in tup.values.sentence.split():
            self.emit([word], **how)
        self.ack(tup)


class Split(Splitting, Bolt):
    def process(self, tup):
        self.split(tup)


class InBatches(Splitting):
    def group_key(self, tup):
        return len(tup.values.sentence) % 2

    def process_batch(self, key, tups):
        for tup in tups:
            self.split(tup, anchors=[tup])


class BatchingSplit(InBatches, BatchingBolt):
    ticks_between_batches = 1


class TicklessSplit(InBatches, TicklessBatchingBolt):
    secs_between_batches = 0.1


if __name__ == "__main__":
    globals()[sys.argv[1]](serializer=sys.argv[2]).run()
