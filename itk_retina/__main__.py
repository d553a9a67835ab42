"""``python -m itk_retina``."""

import sys

from itk_retina.cli import main

if __name__ == "__main__":
    sys.exit(main())
