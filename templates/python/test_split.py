import unittest

from polybolt.testing import feed
from split import Split


class SplitTest(unittest.TestCase):
    def test_each_word_is_emitted_in_lower_case(self):
        result = feed(Split(), {"value": "Hello stream"}, outputs=["word"])

        self.assertEqual(result.errors, [])
        self.assertEqual(result.emitted, [["hello"], ["stream"]])
