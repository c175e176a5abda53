"""Writes a profile whose frames have source lines."""

from support.validation import MS, Draft


def with_lines(path, times_ms):
    """`times_ms` is by stack, as in "main:9;price:3". Every line is in the file at `path`."""
    draft = Draft()
    for stack, time_ms in times_ms.items():
        draft.sample(stack, time_ms * MS, time_ms * MS)
    for location in draft.message.location:
        function = draft.message.function[location.line[0].function_id - 1]
        name, _, line = draft.message.string_table[function.name].decode().partition(":")
        function.name, function.filename = draft.string(name), draft.string(str(path))
        location.line[0].line = int(line)
    return draft
