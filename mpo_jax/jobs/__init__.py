"""One file for each thing that a user does, which joins the other packages."""
