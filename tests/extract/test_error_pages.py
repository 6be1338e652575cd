import pytest

from lexicon_pipelines.extract.error_pages import find_error_page, find_error_redirect
from lexicon_pipelines.extract.page import Page
from tests.support.crawler import on_sqlite
from tests.support.site import page, redirect, text
from tests.support.walls import PROSE

SITE = "https://a.test"
PASSWORD = '<form><input name="user"><input type="password"></form>'
CARDS = '<div><a href="/mug">Mug</a><p>A stoneware mug, glazed by hand in our shop.</p><b>$12.00</b></div>' * 16


def kind_of(title, body="", final="/old/story"):
    found = find_error_page(Page(page(title, body=body).body.encode(), SITE + final), f"{SITE}/old/story")
    return found and found.kind


@pytest.mark.parametrize(
    "heading",
    [
        *("404", "Error 404", "404 Not Found", "Page not found | Hive Daily", "Hive Daily: Page Not Found"),
        *("Oops! That page can&rsquo;t be found.", "Sorry, we couldn't find that page", "Product not found"),
        *("The page you are looking for doesn't exist", "Die Seite wurde leider nicht gefunden", "Page introuvable"),
        *("Página no encontrada", "Página não encontrada", "Pagina non trovata", "Pagina niet gevonden"),
        *("Sidan kunde inte hittas", "Sivua ei löytynyt", "Nie znaleziono strony", "Stránka nebyla nalezena"),
        *("Az oldal nem található", "Страница не найдена", "Сторінку не знайдено", "Η ΣΕΛΙΔΑ ΔΕΝ ΒΡΕΘΗΚΕ"),
        *("SAYFA BULUNAMADI", "Halaman tidak ditemukan", "Không tìm thấy trang", "الصفحة غير موجودة", "הדף לא נמצא"),
        *("पेज नहीं मिला", "ไม่พบหน้าที่ต้องการ", "抱歉，您访问的页面不存在", "お探しのページは見つかりませんでした"),
        *("페이지를 찾을 수 없습니다", "页面不存在或已被删除", "404 Page", "Error: not found", "Hive: Not Found"),
        *("Sorry, we couldn't find what you were looking for", "This product no longer exists"),
        "Oups, la page que vous recherchez semble introuvable",
    ],
)
def test_a_heading_that_says_not_found(heading):
    assert kind_of(heading) == "soft_404"
    assert kind_of("Hive Daily", f"<h1><span>{heading}</span></h1>") == "soft_404"
    assert kind_of(heading, f"<h1>{heading}</h1>{PROSE}") is None


@pytest.mark.parametrize(
    "body",
    [
        "<p>The requested page could not be found.</p>",
        "<h1>Oops!</h1><p>This page does not exist.</p>",
        f'<h1>Not found</h1><div class="Cookie-bar">{PROSE}</div><footer>{PROSE}</footer>',
        f'<main><h1>Not found</h1><a href="/a">{PROSE}</a></main>{PROSE}',
        '<h1><a href="/">Hive</a></h1><h2>404 - Page not found</h2><p>Sorry.</p>',
        '<h1 class="logo">Hive</h1><h2>Product not found</h2>',
        '<h1><img src="/hive.png"> Hive</h1><h2>Page not found</h2>',
        "<script>'<h1>{{a}}</h1><h1>{{b}}</h1>'</script><H1>Page not found</H1>",
        "<h1>Hive Daily</h1><h2>404 - Page not found</h2>",
        pytest.param(f"<h1>Page not found</h1><p>You may like</p>{CARDS}", id="cards"),
        pytest.param(f"<h1>Product not found</h1>{CARDS}", id="product"),
    ],
)
def test_a_soft_404_under_the_name_of_its_site(body):
    assert kind_of("Hive Daily", body) == "soft_404"


@pytest.mark.parametrize(
    ("title", "body"),
    [
        ("Lost hiker still not found", "<h1>Lost hiker still not found</h1><p>The search goes on.</p>"),
        ("How to fix a 404 Not Found error", "<p>Restart.</p>"),
        ("Peugeot 404", "<h1>Peugeot 404</h1><p>For sale.</p>"),
        ("Tag: 404", "<h1>Tag: 404</h1>"),
        ("App", '<script type="text/template"><h1>Page not found</h1></script>'),
        ("App", "<main><div hidden><h1>Page not found</h1></div></main>"),
        ("App", '<div style="display:none"><h1>Page not found</h1></div>'),
        ("Events", "<h1>Events</h1><h2>Nothing found</h2>"),
        ("Shop", "<h1>Jam<!-- --> jars</h1><h2>Product not found</h2>"),
        ("Shop", '<h1><img src="/a.png">Shop</h1><h1>Jam<!-- --> jars</h1><h2>Product not found</h2>'),
        ("Status", "<h1>Notices for <!-- -->May</h1><h1>Down for maintenance</h1>"),
        ("Jam", "<h1>Jam</h1><p>This product is no longer available.</p>"),
        ("Jam", "<h1>Jam</h1><h2>This product is no longer available</h2>"),
        ("Jam", '<h1><a href="/">Shop</a></h1><h2>This product is no longer available</h2>'),
        ("Events", '<h1><a href="/">Hive</a></h1><h2>Nothing found</h2>'),
        ("404 Not Found - HTTP | Docs", f"<h1>404 Not Found</h1>{PROSE[:400]}</p><pre>404 Not Found</pre>"),
        ("404 Not Found", "<h1>404 Not Found</h1><p>A status.</p><p>An example:</p><pre>HTTP/1.1 404</pre>"),
        ("npm: not found", "<h1>npm: not found</h1><p>The build fails.</p>"),
        ("File not found - Help forum", "<h1>File not found</h1><p>Setup fails.</p>"),
        ("Not found - Help", "<h1>Not found</h1><p>I get this from the installer. Any ideas?</p>"),
        ("404 Not Found - T-shirt", "<h1>404 Not Found</h1><p>$19.99</p><p>Cotton.</p>"),
        pytest.param("Shop", f"<h1>404 Not Found - T-shirt</h1><p>19,99 €</p>{CARDS}", id="shirt"),
        pytest.param("Page not found", f"<h1>Page not found</h1>{PROSE}{CARDS}", id="article"),
        ("404 | Tags | Blog", "<h1>Posts tagged 404</h1>"),
        ("404 - Hotel", "<h1>Room 404</h1>"),
        ("Page 404", "<p>More posts.</p>"),
    ],
)
def test_short_pages_that_are_real(title, body):
    assert kind_of(title, body) is None


@pytest.mark.parametrize(
    ("final", "title", "body", "kind"),
    [
        ("/users/sign_in", "Hive Daily", PASSWORD, "login"),
        ("/konto", "Anmelden", PASSWORD, "login"),
        ("/gate?next=/old/story", "Members", PASSWORD, "login"),
        ("/login", "App", '<div id="root"></div>', "login"),
        ("/my-account/", "My account", PASSWORD, "login"),
        ("/password", "Opening soon", PASSWORD, "login"),
        ("/auth", "Hive Daily", PASSWORD, "login"),
        ("/sso", "Sign in", '<div id="root"></div>', "login"),
        ("/docs/password", "Passwords", "<p>Choose a long one.</p>", None),
        ("/docs/auth/", "Auth", '<h1>Auth</h1><a href="/docs/auth/keys">Keys</a>', None),
        ("/pricing?referrer=x", "Pricing", f"<p>$5 a month</p>{PASSWORD}", None),
        ("/docs/login", "Login", PROSE, None),
        ("/new/story", "Story", f"<p>Short.</p>{PASSWORD}", None),
        ("/old/story", "Sign in", PASSWORD, None),
    ],
)
def test_login_pages(final, title, body, kind):
    assert kind_of(title, body, final) == kind


@pytest.mark.parametrize(
    ("requested", "final", "kind"),
    [
        *(("/shop/item", home, "soft_404") for home in ("/", "/index.php", "/en-us/", "/?utm_source=old")),
        *(("/shop/item", error, "soft_404") for error in ("/404.html", "/de/errors/404", "/shop/page-not-found")),
        ("/shop/item", "/oops.aspx?aspxerrorpath=/shop/item", "soft_404"),
        ("/report", "/account/login?ReturnUrl=%2Freport", "login"),
        *((home, "/", None) for home in ("/index.html", "/home", "/en/", "/page/1/", "/?from=mail")),
        *(("/shop/item", real, None) for real in ("/?p=12", "/shop/", "/items/404", "/docs/std/error", "/tv/")),
        ("/", "/de/", None),
        *(("/shop/item", real, None) for real in ("/no-code/", "/id-card", "/hr-news", "/us-news/", "/start/")),
        *(("/shop/item", home, "soft_404") for home in ("/mx/es/", "/es-419/", "/zh-Hans-CN/", "/home")),
        *((home, to, None) for home in ("/mx/es/", "/es-419/", "/zh-Hans-CN/", "/welcome") for to in ("/", "/es/")),
        *((f"/docs/{name}.html", f"/{name}/", None) for name in ("welcome", "home", "errors", "it")),
        ("/shop/item/index.html", "/index.html", "soft_404"),
        ("/products/foo-app", "https://foo-app.test/", None),
        ("/docs/a", "/docs/auth/setup?redirected_from=a", None),
        ("/report", "/oauth2/authorize?client_id=1&redirect_uri=%2F", "login"),
        *(("/shop/item", outage, "http") for outage in ("/errors/503", "/Error/ServerError", "/error?code=503")),
        ("/404", "/404/", None),
        ("/login", "/login/?next=/", None),
        ("/blog", "https://blog.a.test/", None),
    ],
)
def test_redirects(requested, final, kind):
    found = find_error_redirect(SITE + requested, final if "://" in final else SITE + final)
    assert (found and found.kind) == kind


@on_sqlite
def test_a_redirect_to_an_outage_page_is_asked_for_again(crawler, site):
    targets = {
        "/500.html": (page("Sorry"), "http"),
        "/maintenance": (page("Shop", body="<p>We will be back soon.</p>"), "http"),
        "/Home/Error": (page("Server error"), "http"),
        "/oops.aspx?aspxerrorpath=/a": (page("Shop", body="<p>Down for maintenance.</p>"), "http"),
        "/error": (page("Error"), "soft_404"),
        "/error.txt?aspxerrorpath=/a": (text("Error"), "soft_404"),
        "/error.php": (page("Error 404", body="<p>Try again later.</p>"), "soft_404"),
        "/maintenance.html": (page("Boiler maintenance", body=PROSE), None),
        "/500": (page("Fiat 500", body="<p>A small car.</p>"), None),
    }
    paths = site.fill(len(targets), lastmod="2024-01-01")
    for path, (target, (reply, _)) in zip(paths, targets.items(), strict=True):
        site[path], site[target] = redirect(target, 302), reply
    crawler.crawl(site)
    assert list(crawler.column(site, "error_kind").values()) == [kind for _, kind in targets.values()]

    site.fill(len(targets), lastmod="2024-01-01")
    crawler.crawl(site)
    assert list(crawler.column(site, "status").values())[:4] == ["done"] * 4


@pytest.mark.parametrize(
    "heading",
    [
        *("Down for maintenance", "We&rsquo;ll be back soon!", "Sorry, this site is currently under maintenance"),
        *("Briefly unavailable for scheduled maintenance. Check back in a minute.", "Site temporarily unavailable"),
        *("Wir sind bald wieder da", "Site en maintenance", "На сайте ведутся технические работы", "网站维护中"),
        "ただいまメンテナンス中です",
    ],
)
def test_a_heading_that_says_the_site_is_down(heading):
    assert kind_of(f"{heading} | Hive Daily") == "http"
    assert kind_of("Hive Daily", f"<h1>{heading}</h1><p>Thank you for your patience.</p>") == "http"
    assert kind_of(heading, f"<h1>{heading}</h1>{PROSE}") is None
    assert kind_of("Hive Daily", f"<h1 hidden>{heading}</h1><p>Bees.</p>") is None


@pytest.mark.parametrize(
    ("heading", "rest", "kind"),
    [
        ("Maintenance", "We will be back shortly.", "http"),
        ("Hive Daily is down for maintenance", "Please check back in an hour.", "http"),
        ("Service Unavailable", "The server is temporarily unable to answer. Please try again later.", "http"),
        ("503 Service Temporarily Unavailable", "nginx/1.24.0", "http"),
        ("Wartungsarbeiten", "Bitte versuchen Sie es später.", "http"),
        ("Scheduled maintenance on Friday", "We will be back soon after noon. Please check back then.", None),
        ("Scheduled maintenance", "The shop closes on Friday from 2 to 4. Sorry for the inconvenience.", None),
        ("Down for maintenance: what we learned", "Test your backups.", None),
        ("The bridge is under maintenance", "Take the ferry.", None),
        ("Maintenance", "Oil the chain.", None),
        ("Maintenance mode", "", None),
        ("503 Service Unavailable", "The server is down for maintenance. A client should try again later.", None),
        ("503 Service Unavailable", '<a href="/rfc">RFC 9110</a>', None),
        ("Under maintenance", "Show this banner:<pre>banner --on</pre>", None),
        ("We'll Be Back", "Vinyl, $24.00", None),
        ("Be Right Back", "The first episode of the second series.", None),
    ],
)
def test_an_outage_is_told_from_a_page_about_one(heading, rest, kind):
    assert kind_of(heading, f"<h1>{heading}</h1><p>{rest}</p>") == kind
