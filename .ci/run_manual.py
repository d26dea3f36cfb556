"""Run the Python blocks of the README and of each page of the manual, in order."""

import re
from pathlib import Path

root = Path(__file__).parents[1]
for page in [root / "README.md", *sorted(root.glob("docs/*.md"))]:
    blocks, names = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S), {}
    print(f"-- {page.name}: {len(blocks)} block(s)")
    for block in blocks:
        exec(compile(block, page, "exec"), names)
