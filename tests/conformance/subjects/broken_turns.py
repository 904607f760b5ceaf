"""The Python adapter's keyed and window subjects, with the fault that the argument names."""

import sys

from polybolt import _key_state, _pipes, _turn, _turns, conformance


def wrap(owner, name, wrapper):
    original = getattr(owner, name)
    setattr(owner, name, lambda *arguments: wrapper(original, *arguments))


def keeps_effects(original, turn, *arguments):
    effects = turn._effects[:]
    outcome = original(turn, *arguments)
    turn._effects += effects
    return outcome


def drops_frames(ask, inbox, *arguments):
    answer = ask(inbox, *arguments)
    inbox._parked.clear()
    return answer


def reads_first(append, entries, value):
    len(entries)
    append(entries, value)


FAULTS = {
    "never_stops": (_turn.Turn, "would_overtake", lambda *_: False),
    "stops_at_a_tie": (_turn.Turn, "would_overtake", lambda real, turn, at: real(turn, at + 1)),
    "loses_cancels": (_turn.Turn, "cancel_timer", lambda *_: None),
    "sends_effects_twice": (_turn.Turn, "fetch", keeps_effects),
    "keeps_a_failed_turn": (_turn.Turn, "reset", keeps_effects),
    "drops_frames": (_pipes.Inbox, "ask", drops_frames),
    "reads_to_append": (_key_state.StateList, "append", reads_first),
    "one_page": (_key_state.StateList, "_page", lambda real, *given: (real(*given)[0], None)),
    "names_no_call": (_turns, "settle_error", lambda real, *given: real(*given[:3])),
    "swaps_parts": (conformance.Windowed, "merge", lambda real, bolt, a, b: real(bolt, b, a)),
}

wrap(*FAULTS[sys.argv[1]])
conformance.main()
