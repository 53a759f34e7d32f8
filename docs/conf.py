"""The settings of `make docs`. The source folder is the checkout, so links work on the site as in a clone."""

import inspect
import re

import matplotlib
from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml

import pu_models


def fit_labels(gallery_conf, example):
    matplotlib.rcParams["figure.constrained_layout.use"] = True


project = "pu-models"
release = pu_models.__version__
root_doc = "docs/index"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**", "specs/*"]
exclude_patterns = ["docs/gallery/index.rst"]  # gallery.md is the index.
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
    "sphinxarg.ext",
]

sphinx_gallery_conf = {
    "examples_dirs": "examples/gallery",
    "gallery_dirs": "docs/gallery",
    "backreferences_dir": "build/backreferences",  # `minigallery` warns without one.
    "filename_pattern": ".",
    "run_stale_examples": True,  # A program's output changes with the package too.
    "capture_repr": (),
    "notebook_extensions": set(),
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
    "reset_modules": ("matplotlib", fit_labels),
}

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
# Smart quotes would turn the two hyphens of a flag into a dash.
smartquotes = False
suppress_warnings = ["config.cache"]  # Each build is fresh, so nothing needs to be pickled.

default_role = "py:obj"
add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_inherit_docstrings = False
napoleon_use_ivar = True
napoleon_use_param = False
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"pu-models {release}"
html_extra_path = ["site/index.html"]
html_static_path = ["site/static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_math_renderer = "mathml"

# The page of pu_models lists each name under the package that defines it.
SECTIONS = {
    "modeling": "Declaring",
    "formulations": "Built-in models",
    "solving": "Solving",
    "certificate": "The certificate",
    "problem": "Atoms, losses and errors",
    "backend": "Writing a backend",
}


def list_names(app, docname, source):
    if docname != "docs/reference/pu_models":
        return
    sections = {package: f"{title}\n{'-' * len(title)}\n\n" for package, title in SECTIONS.items()}
    for name in pu_models.__all__:
        if not inspect.ismodule(member := getattr(pu_models, name)):
            kind = "class" if inspect.isclass(member) else "function"
            sections[member.__module__.split(".")[1]] += f".. auto{kind}:: {name}\n\n"
    source[0] = source[0].replace("{names}", "".join(sections.values()))


def write_mathml(translator, node):
    """Browsers draw MathML themselves, so the site fetches no script and no font."""
    mathml = tex2mathml(node.astext(), as_block=isinstance(node, nodes.math_block))
    # Left alone, a norm's first bar grows to the height of the line and its second does not.
    translator.body.append(
        re.sub(r"<mo[^>]*>(?=[‖|])", '<mo stretchy="false" lspace="0" rspace="0">', mathml)
    )
    raise nodes.SkipNode


def setup(app):
    app.connect("source-read", list_names)
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
