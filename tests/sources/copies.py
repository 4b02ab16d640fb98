"""Small generated copies of each source, as {file name: bytes}, and ways to pack them."""

import io
import tarfile
import zipfile

import numpy as np
import xlwt

TITLES = {
    1: ("Plain", 1999),
    2: ("Comma, The: Part 2", 2001),
    5: ("Café", 1950),
    7: ("Twin", 1980),
    8: ("Twin", 1980),
    9: ("Undated", None),
    11: ("Nobody's Rated This", 2005),
}
LABELS = {
    1: "Plain (1999)",
    2: "Comma, The: Part 2 (2001)",
    5: "Café (1950)",
    7: "Twin (1980) #7",
    8: "Twin (1980) #8",
    9: "Undated",
}


def star_rows(seed=0, step=1):
    """(user, movie, stars) in a random order."""
    rng = np.random.default_rng(seed)
    users = rng.choice(3_000, 12, replace=False)
    rows = [
        (int(user), movie, step * int(rng.integers(1, 5 / step + 1)))
        for user in users
        for movie in LABELS
        if user == users[0] or rng.random() < 0.6
    ]
    return [rows[place] for place in rng.permutation(len(rows))]


def netflix(rows, combined=False):
    titles = "".join(f"{id},{year or 'NULL'},{title}\n" for id, (title, year) in TITLES.items())
    movies = {
        id: f"{id}:\n" + "".join(f"{u},{stars},2004-01-02\n" for u, m, stars in rows if m == id)
        for id in LABELS
    }
    if combined:
        texts = list(movies.values())
        files = {f"combined_data_{n + 1}.txt": "".join(texts[n::2]) for n in range(2)}
        files["movie_titles.csv"] = titles
    else:
        files = {f"training_set/mv_{id:07}.txt": text for id, text in movies.items()}
        files["movie_titles.txt"] = titles
    return {name: text.encode("latin-1") for name, text in files.items()}


def prize_archive(files):
    inner = {name: data for name, data in files.items() if name.startswith("training_set/")}
    outer = {"download/training_set.tar": tarred(inner, "")}
    return tarred(outer | {"download/movie_titles.txt": files["movie_titles.txt"]})


def movielens(rows, source):
    names = {id: f"{title} ({year})" if year else title for id, (title, year) in TITLES.items()}
    genres = {id: "Action|Western" if id % 2 else "Comedy" for id in names}

    def ratings(delimiter):
        return "".join(delimiter.join(map(str, [*row, 964982703])) + "\n" for row in rows)

    if source == "movielens-100k":
        flags = {
            id: "0|1" + "|0" * 16 + "|1" if id % 2 else "0|" * 5 + "1" + "|0" * 13 for id in names
        }
        movies = "".join(f"{id}|{names[id]}|||url|{flags[id]}\n" for id in names)
        files = {"u.data": ratings("\t"), "u.item": movies}
    elif source in ("movielens-1m", "movielens-10m"):
        movies = "".join(f"{id}::{names[id]}::{genres[id]}\n" for id in names)
        files = {"ratings.dat": ratings("::"), "movies.dat": movies}
    else:
        files = {
            "ratings.csv": "userId,movieId,rating,timestamp\n" + ratings(","),
            "movies.csv": "movieId,title,genres\n"
            + "".join(f'{id},"{names[id]}",{genres[id]}\n' for id in names),
            "links.csv": "movieId,imdbId,tmdbId\n1,0114709,862\n2,0113497,\n",
        }
    encoding = "latin-1" if source in ("movielens-100k", "movielens-1m") else "utf-8"
    return {f"ml/{name}": text.encode(encoding) for name, text in files.items()}


def sushi(seed=0):
    rng = np.random.default_rng(seed)

    def orders(items):
        lines = (" ".join(map(str, rng.permutation(items)[:10])) for _ in range(40))
        return f"{items} 1\n" + "".join(f"0 10 {line}\n" for line in lines)

    files = {
        "sushi3a.5000.10.order": orders(10),
        "sushi3b.5000.10.order": orders(30),
        "sushi3.idata": "".join(
            f"{id}\tdish_{id}\t{id % 2}\t0\t{id % 3}\t1.5\t2\t{id}.5\t0.1\n" for id in range(30)
        ),
    }
    return {name: text.encode() for name, text in files.items()}


def jester(rows=((2, 0.0, 99, -9.95), (3, 4.5, 4.5, 10))):
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("ratings")
    for r, row in enumerate(rows):
        for c, cell in enumerate(row):
            sheet.write(r, c, cell)
    book.save(content)
    page = (
        "<TITLE>x</TITLE><!--begin of joke -->\nQ: Why {}?<P>A: &quot;So&quot;<!--end of joke -->"
    )
    jokes = {f"jokes/init{id}.html": page.format(id).encode() for id in (1, 2, 3)}
    return {"jester-data-1.xls": content.getvalue(), **jokes}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def tarred(files, compression="gz"):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=f"w:{compression}") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return content.getvalue()
