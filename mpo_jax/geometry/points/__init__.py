"""The projection from bare points: any cloud, with no sensor profile and in any order."""
