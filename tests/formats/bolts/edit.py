"""Changes each tuple's first value as its config says, or holds tuples and emits them together."""

from polybolt import Bolt


class Edit(Bolt):
    auto_ack = False

    def initialize(self, conf, context):
        self.conf, self.held = conf, []

    def process(self, tup):
        self.held.append(tup)
        if len(self.held) < self.conf.get("hold", 1):
            return
        for each in self.held:
            value = each.values[0] | self.conf.get("set", {})
            for key in self.conf.get("remove", []):
                del value[key]
            for key in self.conf.get("behead", []):
                value[key] = value[key][1:]
            self.emit([value, repr(each.origin)], anchors=self.held)
        for each in self.held:
            self.ack(each)
        self.held = []


if __name__ == "__main__":
    Edit().run()
