"""The members of an enum, which lanefold/_instances.py lists."""

from .intrinsics import refuse


def member_with(members, given):
    """`Color(2)`."""
    if len(given) != 1:
        refuse("an enum takes one value", "", "TypeError")
    for member in members:
        if given[0] in (member.value, member):
            return member
    raise ValueError("this value is not that of a member of the enum")


def name_of_member(names, value):
    for name, own in names[:-1]:
        if own == value:
            return name
    return names[-1][0]
