"""Synthetic PsyToolkit scripts, and a Hypothesis strategy that mutates them."""

from pathlib import Path

from hypothesis import strategies as st

from analysis.psytoolkit.script import parse_script

DISHES = ["ramen", "tea", "lemon", "chili_2", "cake", "olive"]


def build_grid_trial(dish):
    return f"""
l: {dish}
t: scale strength
o: random
q: <audio controls><source src="https://example.org/clips/{dish}.wav?v=2">
<source src="{dish}.ogg">Your browser has no audio.</audio>
How <b>strongly</b> does this evoke each taste?
- Salato
- Dolce
- {{reverse}} Aspro
"""


TASTING = f"""# A synthetic survey
scale: strength
- {{score=0}} None
- {{score=1}} Some
- {{score=2}} Much
- {{score=3}} A lot

l: welcome
t: info
q: <h1>Welcome</h1><p>See <a href="https://example.org">our lab</a> &amp; enjoy.</p>

l: code
t: textline
q: What is your Prolific ID?
- {{require}}

l: language
q: Which languages do you speak?
t: check
- English
- Italian
- Other

l: plays
t: radio
q: Do you play?
- No
- Yes

l: skip
t: jump
- if $plays == 1 then goto hunger

l: years
t: textline
q: For how long?
- {{min=0,max=80}} Years

l: hunger
t: range
q: How hungry are you?
- {{min=-50,max=50,left=Full, really,right=Starving}}

l: task
t: info
q: Rate each piece.

random: begin 4
{"".join(map(build_grid_trial, DISHES))}
random: end

l: stroop
t: experiment
- stroop_task

l: comments
t: textbox
q: Anything else?
- {{w=60,h=5}}

l: bye
t: info
q: Goodbye.
"""


def build_slider_page(name, file=None):
    return f"""
page: begin
l: {name}_play
t: info
a: {file or name}.wav
q: Listen.

l: {name}_valence
t: range
q: What is its mood?
- {{min=0,max=100,left=Sad,right=Happy}}

l: {name}_arousal
t: range
q: What is its energy?
- {{min=0,max=100,left=Calm,right=Excited}}
page: end
"""


SLIDERS = f"""{build_slider_page("practice")}
random: begin 2
{"".join(map(build_slider_page, "abc"))}
random: end

l: rest
t: info
q: Take a break.
{build_slider_page("d")}{build_slider_page("e")}"""


def parse_text(text):
    return parse_script(text, Path("survey.txt"))


def find_line_number(script, text):
    return script.split("\n").index(text) + 1


_LINES = sorted(set((TASTING + SLIDERS).split("\n")))
_MALFORMED_LINES = [
    "l:",
    "t:",
    "t: scale",
    "t: drop",
    "a:",
    "a: ../..",
    "a: C:\\x",
    "-",
    "- {",
    "o:",
    "j: end",
]
_MALFORMED_LINES += [
    "- {min=5,max=1}",
    "- {by=0.001}",
    "- {min=0,max=1,by=0.1}",
    "- {by=-1}",
    "- {score=x}",
]
_MALFORMED_LINES += [
    "- {min=999999999,max=1e9}",
    "q: <![x <audio",
    "q: &#99999999999;",
    "random: begin 0",
]
_MALFORMED_LINES += [
    "l: status",
    "l: 1",
    "l: _",
    "l: a b",
    "- if $plays > 0 then goto bye",
    "q: {$x}",
    "o: end",
]


@st.composite
def draw_mutated_script(draw):
    """Draw a valid script with lines deleted, replaced and inserted."""
    lines = draw(st.sampled_from([TASTING, SLIDERS, ""])).split("\n")
    new_lines = st.lists(
        st.sampled_from(_MALFORMED_LINES) | st.sampled_from(_LINES) | st.text(max_size=12),
        max_size=4,
    )
    edits = st.tuples(st.integers(0, len(lines)), st.sampled_from([0, 0, 1, 2, 30]), new_lines)
    for index, deleted_count, inserted_lines in draw(st.lists(edits, max_size=10)):
        lines[index : index + deleted_count] = inserted_lines
    return "\n".join(lines)
