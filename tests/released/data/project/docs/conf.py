import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
extensions = ["docval"]
html_theme = "basic"
html_sidebars = {"**": []}
html_use_index = False
html_copy_source = False
exclude_patterns = ["faults"]
