"""A public name keeps its signature, and none becomes public by accident.

To add to the interface, run `python -m tools.docs.public_names > tests/compatibility/public.txt`.
No line of that file may go or change, but for a signature or command that gains an option.
"""

from pathlib import Path

from tools.docs.public_names import interface


def test_the_public_interface_is_the_listed_one():
    listed = Path(__file__).with_name("public.txt").read_text("utf-8")
    assert list(interface()) == listed.splitlines()
