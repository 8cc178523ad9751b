import lanes.nox

lanes.nox.register()
