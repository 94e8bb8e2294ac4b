"""MkDocs hooks that add the pages which are not files under docs/.

Those are the Markdown files at the repository's root, and the API reference, which lists whatever
each package exports.
"""

import inspect
import re
from pathlib import Path

from mkdocs.structure.files import File

import mcflearn

ROOT = Path(__file__).parents[1]
ROOT_PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "LICENSE": "licence.md",
}
PACKAGES = ["linear_model", "text", "tables", "image", "inspection", "noise"]


def exports(module):
    """The full names of a module's public classes and functions, by the object."""
    members = {name: getattr(module, name) for name in module.__all__}
    return {
        member: f"{module.__name__}.{name}"
        for name, member in members.items()
        if inspect.isclass(member) or inspect.isfunction(member)
    }


def reference_page(title, names):
    return f"# {title}\n\n" + "".join(f"::: {name}\n\n" for name in names)


def reference_pages():
    top_level = exports(mcflearn)
    for package in PACKAGES:
        names = exports(getattr(mcflearn, package))
        top_level = {member: name for member, name in top_level.items() if member not in names}
        yield f"reference/{package}.md", reference_page(f"mcflearn.{package}", names.values())
    yield "reference/model-files.md", reference_page("Saving and loading", top_level.values())


def on_files(files, config):
    pages = {page: (ROOT / name).read_text("utf-8") for name, page in ROOT_PAGES.items()}
    for page, content in (pages | dict(reference_pages())).items():
        files.append(File.generated(config, page, content=content))
    return files


def on_page_markdown(markdown, **_):
    """Links are written for the repository, but on the site all pages share one folder."""
    for name, page in ROOT_PAGES.items():
        markdown = re.sub(rf"\]\((\.\./)?{re.escape(name)}", f"]({page}", markdown)
    return markdown.replace("](docs/", "](")


def on_page_content(html, **_):
    """Drop the Sphinx roles of numpydoc, such as :class:, which Markdown would print."""
    return re.sub(r":(?:class|func|meth|mod|attr):(?=<code>)", "", html)
