"""Studies on pairs whose true alignment is known: of methods, of measures, of features and of grades."""
