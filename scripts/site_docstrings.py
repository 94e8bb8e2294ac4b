"""A Griffe extension, for two things that the API reference would otherwise get wrong."""

import re

import griffe

SHARED_ENTRY = re.compile(r"^(\w+(?:, \w+)+)( : .*)?\n((?: {4}.*\n?)+)", re.MULTILINE)


class Numpydoc(griffe.Extension):
    def on_instance(self, *, obj, **_):
        """Split an entry for `tol, max_iter`, or both would show the default of `tol`."""
        if obj.docstring:
            obj.docstring.value = SHARED_ENTRY.sub(_separate_entries, obj.docstring.value)

    def on_class_members(self, *, cls, **_):
        """Show `predict = wrapper(Base.predict)` as the inherited method that it wraps."""
        for name, member in list(cls.members.items()):
            if member.is_attribute and str(member.value).endswith(f".{name})"):
                cls.del_member(name)


def _separate_entries(match):
    names, kind, text = match.groups("")
    return "".join(f"{name}{kind}\n{text.rstrip()}\n" for name in names.split(", "))
