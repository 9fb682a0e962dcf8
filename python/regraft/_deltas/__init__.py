"""`regraft.export_delta`: writes the rows and dense weights that training has changed."""
