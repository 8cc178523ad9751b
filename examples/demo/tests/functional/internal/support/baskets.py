def basket(tea=0, mugs=0):
    return {"tea": tea, "mug": mugs}
