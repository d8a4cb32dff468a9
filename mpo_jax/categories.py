"""The six place categories of MPO."""

# In the order of the laboratory's class numbers.
CATEGORIES = ("coast", "forest", "indoor_parking", "outdoor_parking", "residential", "urban")

# Their folders in the download.
MPO_FOLDERS = ("Coast", "Forest", "ParkingIn", "ParkingOut", "Residential", "Urban")

# A file of this name marks the scans in and below its folder as simulated.
SIMULATED_MARK = "SIMULATED.txt"
