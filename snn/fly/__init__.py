"""The detector for real footage: a fly's motion cells, read by LPLC2 cells or by learned layers.

    frames ─ contrast ─ ganglion ─ motion (T4, T5) ─ field ─┬─ LPLC2 layers ───┬─ threat, sides ─ alarm
                        (three scales)                      └─ learned layers ─┘

`circuit` has it in spikes and `rate` in rates. Both take the layers' weights from `agent`.
"""
