"""Of `scipy.spatial`, pir has the tables of distances."""
