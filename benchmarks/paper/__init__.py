"""The experiments of Masegosa (2020), with the baselines that the paper lacks."""
