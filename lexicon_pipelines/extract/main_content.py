import re
from collections import Counter
from functools import lru_cache
from turbohtml import Document, Element, Text
P=dict(guard=.5,guard2=.8,land=.25,narrow=.8,link=.6,prose=70,linkshare=.5,rep=1,small=.12,hid=1,before=1,minlinks=2,hdr=1,btn=1,art=.6)
NEVER="script,style,template,svg,iframe,select,textarea,input,canvas,video,audio,object,map,datalist"
SURE=set("cookie cookies consent gdpr onetrust modal popup dialog popover offcanvas @dialog @alertdialog <dialog <nav".split())
NAMES=set("""drawer breadcrumb breadcrumbs newsletter advertisement adsbygoogle nav navbar navigation menu megamenu submenu footer sidebar related recommended recommendations share sharing subscribe ad ads advert sponsored
pagination pager paging toc toolbar dropdown filter filters facet facets minicart login signin signup signature reviews gallery upsell similar popular trending recent
<footer <aside <form <menu @navigation @banner @contentinfo @complementary @search @menu @menubar @toolbar @tooltip none""".split())
WEAK=set("""social promo sort cart wishlist search btn button buttons actions author byline meta tags rating ratings review sticky skip cta banner topbar masthead form caption badge date feedback copyright legal tooltip
<label <fieldset <time <figcaption""".split())
COMMENTS=set("comment comments commentlist respond disqus".split())
FORUM=set("user username avatar vote votes reactions stats profile attribution userinfo".split())
P.update(weak=150,mainmin=.15,dens=.5)
HIDDEN=re.compile(r"(?<!\S)(?:sr-only|visually-?hidden|screen-reader\S*|a11y\S*)(?!\S)",re.I)
WORD=re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
STATE=re.compile(r"(?<!\S)(?:has|with|no|not|is|js-has|category|tag|show|hide|without)[-_]\S*|\S*[:\[]\S*")
HEAD=("h1","h2","h3","h4","h5","h6")
@lru_cache(None)
def words(n): return frozenset(map(str.lower,WORD.findall(STATE.sub("",n))))
def size(e): return sum(map(len,e.stripped_strings))
def linked(e): return sum(size(a) for a in e.iter_elements("a") if a.attr("href"))
def unl(e): return size(e)-linked(e)
def kind(d):
    s=" ".join(x.text for x in d.select('script[type*="ld+json"]'))+" ".join(x.attr("itemtype") for x in d.select("[itemtype]"))
    if re.search("DiscussionForumPosting|QAPage",s): return "forum"
    og=d.select_one('meta[property="og:type"]'); og=og.attr("content","").lower() if og else ""
    if og=="product" or re.search(r'["/]Product\b',s): return "product"
    if og=="article" or re.search(r'Article"|BlogPosting',s): return "article"
    return ""
def choose_content(document, selector=(), exclude=()):
    b=document.select_one("body")
    if b is None: return None
    k=kind(document)
    b.remove(NEVER)
    ns=b.select("noscript")
    if ns and sum(map(size,ns))<.3*size(b): b.remove("noscript")
    if P["btn"]: b.remove("button:not([aria-expanded],[role=tab],h2 *,h3 *,h4 *)")
    root=b
    ms=b.select("main,[role=main]")
    if ms:
        m=max(ms,key=size)
        if size(m)>=20 and (m.select_one('h1') and P.get('mh',1) or prose(m)>=P['mainmin']*prose(b)): root=m
    note('main',root,k)
    furniture(root,k,root is b)
    note('root',root,k)
    root=narrow(root,k)
    note('narrow',root,k)
    links(root,k)
    if P["rep"]: repeats(root)
    return root
def names(e):
    tag=e.tag; c=e.attr("class",""); i=e.attr("id","")
    if i and (tag in HEAD or tag in("section","dt","a","span")): i=""
    w=words(c)|words(i)|{"<"+tag}
    r=e.attr("role")
    if r: w|={"@"+r}
    if HIDDEN.search(c): w|={"modal"}
    if P["hid"] and r!="tabpanel" and not w&{"tab","tabs","pane","panel","accordion","collapse"} and re.search(r"display:\s*none",e.attr("style","")): w|={"none"}
    return w
def furniture(root,k,isbody):
    h1=next((h for h in root.iter_elements("h1") if size(h)>3),None)
    keep={h1,*h1.ancestors} if h1 else set()
    skip=set(root.select("pre,code,pre *,code *"))
    weak=WEAK|FORUM if k=="forum" else WEAK
    strong=NAMES if k=="forum" else NAMES|COMMENTS
    found=[]
    for e in root.iter_elements():
        if e in skip: continue
        w=names(e)
        if P["hdr"] and isbody and ("<header" in w or "header" in w) and linked(e)>.4*size(e): w|={"menu"}
        if w&SURE or w&strong or w&weak: found.append((e,w))
    for vocab,guard in((SURE,P["guard2"]),(strong,P["guard"])):
        live=set(root.iter_elements())
        total=unl(root); cover=Counter(); inside={}; cand=[]
        for e,w in found:
            if e not in live or not w&vocab: continue
            if e in keep and linked(e)<.5*size(e) and "<nav" not in w: continue
            u=unl(e); c=bool(w&vocab&COMMENTS)
            if u>guard*total and not (c and prose(root)-prose(e)>P.get("cmt",600)): continue
            for x in w&vocab:
                ins=inside.setdefault(x,set())
                if e not in ins: cover[x]+=u; ins.update(e.iter_elements())
            cand.append((e,w&vocab))
        pr=None
        for e,w in cand:
            if any(cover[x]<=guard*total for x in w): drop(e,",".join(w))
        cs=[e for e,w in cand if w&COMMENTS and e.parent is not None and root in e.ancestors]
        if cs:
            S=set(cs); cs=[e for e in cs if not S.intersection(e.ancestors)]
            if prose(root)-sum(map(prose,cs))>P.get("cmt",600):
                for e in cs: drop(e,"comment")
    live=set(root.iter_elements()); total=size(root); cand=[(e,w&weak,size(e)) for e,w in found if e in live and w&weak and e not in keep]
    cand=[x for x in cand if x[2]<P["weak"] and not inline(x[0])]; cover=Counter()
    for e,w,n in cand:
        for x in w: cover[x]+=n
    for e,w,n in cand:
        if any(cover[x]<P.get("g3",.5)*total for x in w): drop(e,",".join(w))
def inline(e):
    return e.parent.tag=="p" and size(e.parent)>size(e)+40
def prose(e): return sum(n for n in map(len,e.stripped_strings) if n>=P["prose"])
def narrow(root,k):
    if k=="forum": return root
    sc=Counter(); par=Counter()
    for p in root.iter_elements(("p","pre","li","dd","td","br")):
        if p.tag=="br":
            s=p.previous_sibling; n=len(s.text.strip()) if isinstance(s,Text) else 0
        elif p.tag in("li","dd","td") and p.select_one("p,li,td,br"): continue
        else: n=unl(p)
        if n>=P["prose"] or p.tag=="pre": par[p.parent]+=n
    for e,n in par.items():
        sc[e]+=n
        for a in e.ancestors:
            sc[a]+=n
            if a==root: break
    total=sc[root]
    if total<300 or total<P["land"]*size(root): return root
    h1=root.select_one("h1"); cur=root
    while True:
        ch=[c for c in cur.children if isinstance(c,Element) and sc[c]]
        if not ch or par[cur]: break
        best=max(ch,key=sc.get)
        if sc[best]<(P["art"] if k=="article" else P["narrow"])*total or best.tag in("ul","ol","table","dl","blockquote"): break
        if any(c!=best and c.tag==best.tag and c.attr("class")==best.attr("class") for c in ch): break
        if k=="product" and P.get("pn",1) and h1 and best not in h1.ancestors: break
        if P.get("ns",.5)*size(cur)>size(best) and k!="article": break
        cur=best
    if h1 and cur!=root and cur not in h1.ancestors: cur.insert(0,h1.extract())
    return cur
def links(root,k):
    total=size(root); L=linked(root)
    if L>P["linkshare"]*total: return
    cnt=Counter(); ln=Counter()
    for a in root.iter_elements("a"):
        n=size(a)
        if not n or not a.attr("href"): continue
        for x in a.ancestors:
            if x==root: break
            cnt[x]+=1; ln[x]+=n
    for x,n in ln.items():
        if cnt[x]>=P["minlinks"] and x.tag in("ul","ol","div","section") and n<P["small"]*total and n>P["link"]*size(x): drop(x,'link')
def repeats(root):
    seen=set()
    for e in root.select("p,h1,h2,h3,h4,li,div,span,a"):
        if e.tag in("div","span","a") and (P["rep"]<2 or e.select_one("*")): continue
        t=" ".join(e.text.split())
        if len(t)>=P.get("replen",30):
            if (e.tag,t) in seen and not e.select_one("li,p"): drop(e,"rep")
            seen.add((e.tag,t))
def drop(e,why): e.decompose()
def note(*a): pass
