from polybolt import Bolt


class Shout(Bolt):
    def process(self, tup):
        self.emit([tup["word"].upper()])


Shout().run()
