"""The data sets that have names, in their publishers' layouts."""
