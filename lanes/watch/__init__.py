"""`lanes watch`: running what each save affects, with the lane kept ready."""
