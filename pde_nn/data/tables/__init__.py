"""Tables: from a file or a frame to cells, to typed columns, to features."""
