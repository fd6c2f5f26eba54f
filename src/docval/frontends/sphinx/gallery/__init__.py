"""Runs gallery scripts in docval's workers, while sphinx-gallery still makes their pages.

A worker records what a page needs from a run: each block's output, the figures, the time and the
names used. The Sphinx process plays that recording to sphinx-gallery in place of the script. The
recording is cached with the verdict, so a page can be made again without a run.
"""
