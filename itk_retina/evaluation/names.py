"""What the page and the tables call methods and pairs: never by a folder, which may bear a patient's name."""

import re
from collections import Counter
from collections.abc import Sequence

from itk_retina.batch.messages import for_page, for_table
from itk_retina.evaluation.trials import Trial

# In a method's or a metric's text, a value follows "=" or "+", or stands in brackets.
_OPTION_FOLDER = re.compile(r"(?<=\[)[^\[\]]*[/\\]|(?<=[=+])[^=+,\[\]]*[/\\]")


def method_names(labels: Sequence[str]) -> list[str]:
    """Without the folders of their options' files, and numbered if only those told them apart."""
    names, seen = [_OPTION_FOLDER.sub("", label) for label in labels], Counter[str]()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(f"{name} ({seen[name]})" if names.count(name) > 1 else name)
    return numbered


def reason_for_page(trial: Trial) -> str:
    return for_page(trial.reason, _folders(trial))


def reason_for_table(trial: Trial) -> str:
    return for_table(trial.reason, _folders(trial))


def _folders(trial: Trial) -> dict[str, str]:
    return {**{folder: folder for folder in _OPTION_FOLDER.findall(trial.method)}, **trial.folders}
