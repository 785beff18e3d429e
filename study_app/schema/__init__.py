"""Types that every part of the study app uses: common study keys, media and participants."""
