"""Python metrics inside ITK's v4 registration framework."""
