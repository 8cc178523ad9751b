import lanes.nox

lanes.nox.register(groups=["dev"])
