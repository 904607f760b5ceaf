import unittest

from split import Split

from polybolt.testing import feed


class SplitTest(unittest.TestCase):
    def test_each_word_is_emitted_in_lower_case(self):
        result = feed(Split(), {"value": "Hello stream"}, outputs=["word"])

        assert result.emitted == [["hello"], ["stream"]], result.emitted
        assert result.acked == [{"value": "Hello stream"}], result.errors
