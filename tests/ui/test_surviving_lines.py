import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuprof.ui.counts.surviving import surviving_lines


def surviving(before, after):
    """Each letter is a line."""
    return dict(surviving_lines("\n".join(before), "\n".join(after)))


@pytest.mark.parametrize(
    ("before", "after", "wanted"),
    [
        ("abc", "abc", {1: 1, 2: 2, 3: 3}),
        ("abc", "xabc", {1: 2, 2: 3, 3: 4}),
        ("abc", "aXc", {1: 1, 3: 3}),
        ("abcde", "xabXdey", {1: 2, 2: 3, 4: 5, 5: 6}),
        # An edited line does not hand its heat to its twin.
        ("aBcBd", "aXcBd", {1: 1, 3: 3, 4: 4, 5: 5}),
        # Nothing tells which of the twins is left, or which is the copy.
        ("aBcBd", "aBd", {1: 1, 5: 3}),
        ("aBc", "aBBc", {1: 1, 3: 4}),
        ("aBcBd", "xByz", {}),
    ],
)
def test_a_line_is_followed_unless_it_was_edited_or_could_be_its_twin(before, after, wanted):
    assert surviving(before, after) == wanted


@given(st.text("abc", min_size=1), st.text("abc"), st.integers(0, 20), st.integers(0, 4))
def test_after_any_one_edit_lines_keep_their_text_and_their_order(before, typed, start, length):
    after = before[:start] + typed + before[start + length :]
    lines = surviving(before, after)
    assert all(before[old - 1] == after[new - 1] for old, new in lines.items())
    places = [lines[old] for old in sorted(lines)]
    assert places == sorted(set(places))
