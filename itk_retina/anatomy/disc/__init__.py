"""The optic disc: finding it, outlining it, and measuring it across a registration."""
