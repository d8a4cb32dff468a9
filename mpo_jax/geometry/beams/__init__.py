"""The papers' projection: a row for each of the sensor's beams, and a column for each firing.

`project.to_panorama` takes a scan through these steps, once each:

  cloud   lays the points out, with a sample of them
  survey  finds their `BeamGrid`, with the help of `elevations`, `azimuths` and `organized`
  pixels  places the panorama's `Pixels` on that grid
  raster  fills the grid and reads the pixels, in JAX
  checks  refuses a cloud whose points did not land on the beams and fill them
"""
